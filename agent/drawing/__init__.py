"""Charts and templates that the report and the web page share.

Nothing here loads numpy, which would take a quarter of the page's memory.
"""
