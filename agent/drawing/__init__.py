"""Charts and templates that the report and the web page share."""
