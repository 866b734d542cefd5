"""Tables of utterances, their labels and their speakers, checked."""
