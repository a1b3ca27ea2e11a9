"""MATLAB: net objects and loose weights in a .mat file, and the text that genFunction writes."""
