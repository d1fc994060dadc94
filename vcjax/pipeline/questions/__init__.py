"""Learning a part by asking: the answers, the loop that chooses questions, and its learners.

Nothing is imported here, so that reading a config does not load JAX.
"""
