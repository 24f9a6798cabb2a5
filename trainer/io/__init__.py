"""Files, TFRecords, batches and loaded exports."""
