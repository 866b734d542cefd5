"""A linear SAL model for each modality, mixed, calibrated and adapted to new speakers."""
