"""Object stores: S3 with the servers that speak its protocol, and Google Cloud Storage."""
