from kda_helpers.cli import main

raise SystemExit(main())
