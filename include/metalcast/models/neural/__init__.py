"""The neural network models: trained in Keras, and run in NumPy."""
