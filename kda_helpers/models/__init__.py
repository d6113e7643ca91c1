"""The fitted models that methods and analyses share."""
