<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
{% for part in ("styles", "numbering", "settings", "header", "footer") %}
<Relationship Id="{{ part }}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{{ part }}" Target="{{ part }}.xml"/>
{% endfor %}
{% for number in pictures %}
<Relationship Id="figure{{ number }}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/image" Target="media/figure{{ number }}.png"/>
{% endfor %}
</Relationships>
