"""Texts by author: the course's data, and cutting documents into segments."""
