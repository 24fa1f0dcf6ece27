<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% from "macros.xml" import field, text %}
<w:ftr xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:p><w:pPr><w:pStyle w:val="Footer"/></w:pPr>{{ text("Page ") }}{{ field("PAGE", 1) }}</w:p>
</w:ftr>
