"""The learner of Huang et al. (CHI 2016), and its naive baseline."""
