"""Function vectors: on a word-pair task (`task.run_task`), and for emotion across languages (`emotion.run_emotion`)."""
