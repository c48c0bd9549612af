"""Drive flows on many machines: job records in Redis, and Celery to wake the workers."""
