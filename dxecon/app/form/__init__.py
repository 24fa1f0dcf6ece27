"""The form. Each module reads its controls from a draft, and has the edits that they make."""
