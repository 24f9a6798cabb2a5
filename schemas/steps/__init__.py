"""The part of the spec that each step receives. A step reruns only when its part changes."""
