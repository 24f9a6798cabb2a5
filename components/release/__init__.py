"""The ServingCheck and Pusher steps."""
