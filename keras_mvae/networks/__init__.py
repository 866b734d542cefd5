"""The Keras layers and models: the MVAE and its parts."""
