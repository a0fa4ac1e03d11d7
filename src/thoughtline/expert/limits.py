"""How much goes to an expert, and how long it may take."""

DEFAULT_BUDGET = 400_000  # Characters of prompt.
MIN_BUDGET = 4_000
DEFAULT_TIMEOUT = 300.0  # Seconds, retries included.
MAX_TIMEOUT = 86_400
DEFAULT_RETRIES = 2
MAX_RETRIES = 10
MAX_FILES = 100
MAX_FILE_BYTES = 1024 * 1024
MAX_IMAGES = 16
MAX_IMAGE_BYTES = 20 * 1024 * 1024
MAX_ALL_IMAGES_BYTES = 40 * 1024 * 1024
MAX_OMISSIONS = 200  # Named one by one; the rest are counted.
