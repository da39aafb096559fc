"""The layers that turn a backbone into a few-shot classifier or a detector."""
