"""Learning a part by asking: the answers, the loop that chooses questions, and its learners."""
