"""The codebook as a value, its sheet, and the decoder. It infers nothing."""
