"""The effect of one treatment on one outcome, estimated from the rows with the help of the learned graphs."""
