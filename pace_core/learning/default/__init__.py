"""The default learner: robust Gaussian process regression with boosted residuals."""
