"""The jobs in other libraries. Each script runs in its library's own virtual environment."""
