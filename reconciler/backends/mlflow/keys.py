"""The names and metadata keys that fbr writes to MLflow. They are a stored format: never change them."""

from reconciler.model.markers import MARKER_KEY

DEFAULT_NAME = "sentiment"  # the assessment name for an entry without a name

# Keys of an assessment's metadata whose values are JSON strings:
CATEGORIES = f"{MARKER_KEY}.categories"
SENTIMENT = f"{MARKER_KEY}.sentiment"  # if the entry also has a value
VALUE = f"{MARKER_KEY}.value"  # a number that a double would round
EXPECTED = f"{MARKER_KEY}.expected"  # if the entry also has a verdict, or if a double would round it
COMMENT = f"{MARKER_KEY}.comment"  # for an expectation, because older servers drop its rationale
EMBEDDED_FIELDS = (CATEGORIES, SENTIMENT, VALUE, EXPECTED, COMMENT)

# In a trace's metadata, its session. In an assessment's metadata, the whole session that it is about.
SESSION = "mlflow.trace.session"

# An override copies the original's metadata. Its marker is only valid if this key contains its own ID.
MARKER_RECORD_ID = f"{MARKER_KEY}.id"
