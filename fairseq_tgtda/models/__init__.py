"""Architecture presets, and Bahdanau's RNNSearch."""
