"""What more than one package needs. Importing this package does not import TensorFlow."""
