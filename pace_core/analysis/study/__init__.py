"""The behaviour study of Huang et al. (CHI 2016): gaze in the 3 s before a click or a keystroke."""
