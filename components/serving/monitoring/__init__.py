"""What the server tells about itself: metrics, the access log and the record of traffic."""
