"""The heavy peers: ND4J and TensorFlow. `tools/dev peers` installs and runs them."""
