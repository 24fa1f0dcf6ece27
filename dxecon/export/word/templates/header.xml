<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% from "macros.xml" import paragraph %}
<w:hdr xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">{{ paragraph("Header", report.status) }}</w:hdr>
