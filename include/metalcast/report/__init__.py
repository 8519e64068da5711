"""The HTML pages, the Excel workbook, and the tables and formats shared with the terminal."""
