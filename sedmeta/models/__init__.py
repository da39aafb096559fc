"""All of a method that applying it needs, without Lightning. `methods` adds the training."""
