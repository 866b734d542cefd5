"""How far a data set or a model depends on who is speaking."""
