"""Translates the text of documents and leaves the rest as it is. Each format is a module with `translate_document`."""
