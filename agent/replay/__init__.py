"""Logs put to use: run through the pipeline and summarised, or fed to a broker."""
