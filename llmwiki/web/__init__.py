"""The pages where people see their memory."""
