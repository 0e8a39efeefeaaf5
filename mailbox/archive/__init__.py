"""The record in Git: one repository per project, written behind the database."""
