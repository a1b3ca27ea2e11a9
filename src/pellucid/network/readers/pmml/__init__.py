"""PMML's NeuralNetwork, as R, KNIME, SPSS, SAS and sklearn2pmml write it."""
