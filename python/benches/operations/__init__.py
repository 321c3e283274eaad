"""The jobs that `sweep.py` draws, and each contender's way to do them."""
