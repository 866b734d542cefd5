"""What the builders share: finding source files, reading them safely, and storing tables."""
