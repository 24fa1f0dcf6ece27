<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% from "macros.xml" import begin, end, field, paragraph, text %}
{% set styles = {"lead": "Lead", "alert": "Alert", "owed": "Owed", "reference": "Bibliography"} %}
{% macro page(turned) -%}
<w:sectPr><w:headerReference w:type="default" r:id="header"/><w:footerReference w:type="default" r:id="footer"/>
  {%- if turned %}<w:pgSz w:w="16838" w:h="11906" w:orient="landscape"/>{% else %}<w:pgSz w:w="11906" w:h="16838"/>{% endif -%}
<w:pgMar w:top="1247" w:right="1134" w:bottom="1247" w:left="1134" w:header="624" w:footer="624" w:gutter="0"/></w:sectPr>
{%- endmacro %}
{% macro caption(word, block, properties) -%}
<w:p><w:pPr><w:pStyle w:val="Caption"/>{{ properties | safe }}</w:pPr>
  {{- text(word ~ " ") }}{{ field("SEQ " ~ word ~ " \\* ARABIC", block.number) }}{{ text(". ") }}
  {{- text(block.caption) }}</w:p>
{%- endmacro %}
{% macro row(grid, cells, together, head=false, links=false) %}
<w:tr><w:trPr><w:cantSplit/>{% if head %}<w:tblHeader/>{% endif %}</w:trPr>
  {%- for cell in cells -%}
<w:tc><w:tcPr><w:tcW w:w="{{ (20 * grid.widths[loop.index0]) | int }}" w:type="dxa"/>{% if head %}<w:vAlign w:val="bottom"/>{% endif %}</w:tcPr><w:p><w:pPr><w:pStyle w:val="{{ 'Cell' if grid.size > 8 else 'SmallCell' }}"/>
    {%- if together %}<w:keepNext/>{% endif %}{% if grid.columns[loop.index0][1] %}<w:jc w:val="right"/>{% endif %}</w:pPr>
    {%- if links and loop.last -%}
      {%- for label in cell.split(", ") if label in sections %}{{ text(", " if not loop.first else "") }}{{ field("REF _Ref" ~ sections[label] ~ " \\r \\h", label) }}{% endfor -%}
    {%- else %}{{ text(cell) }}{% endif -%}
</w:p></w:tc>
  {%- endfor -%}
</w:tr>
{% endmacro %}
{% macro prose(block) %}
  {% if block.kind == "text" %}
{{ paragraph(styles.get(block.style, "Normal"), block.text) }}
  {% else %}
    {% for point in block.points %}
{{ paragraph("ListBullet", point) }}
    {% endfor %}
  {% endif %}
{% endmacro %}
<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships" xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing" xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" xmlns:pic="http://schemas.openxmlformats.org/drawingml/2006/picture">
<w:body>
{{ paragraph("Title", report.title) }}
{{ paragraph("Subtitle", "Diagnostic assessment: an economic evaluation\n" ~ report.subtitle) }}
{{ paragraph("Owed", "[To complete: the authors, their institution, and who commissioned the report.]") }}
{% for block in report.cover %}
{{ prose(block) }}
{% endfor %}
{{ paragraph("TOCHeading", "Contents") }}
{% for block in blocks if block.kind == "head" and block.level < 3 %}
<w:p><w:pPr><w:pStyle w:val="TOC{{ block.level }}"/></w:pPr>{{ begin('TOC \\o "1-2" \\h \\z') if loop.first else "" -}}
<w:hyperlink w:anchor="_Toc{{ block.id }}">{% if block.label %}{{ text(block.label) }}<w:r><w:tab/></w:r>{% endif %}{{ text(block.text) }}<w:r><w:tab/></w:r>{{ field("PAGEREF _Toc" ~ block.id ~ " \\h", block.page) }}</w:hyperlink>
{{- end() if loop.last else "" }}</w:p>
{% endfor %}
{% for block in blocks %}
  {% if not loop.first and block.turned != loop.previtem.turned %}
<w:p><w:pPr><w:pStyle w:val="Gap"/>{{ page(loop.previtem.turned) }}</w:pPr></w:p>
  {% endif %}
  {% if block.kind == "head" %}
<w:p><w:pPr><w:pStyle w:val="Heading{{ block.level }}"/>
    {%- if block.breaks %}<w:pageBreakBefore/>{% endif %}
    {%- if block.level < 3 and not block.label %}<w:numPr><w:ilvl w:val="0"/><w:numId w:val="0"/></w:numPr><w:ind w:left="0" w:firstLine="0"/>{% endif -%}
</w:pPr><w:bookmarkStart w:id="{{ 2 * block.id }}" w:name="_Toc{{ block.id }}"/><w:bookmarkStart w:id="{{ 2 * block.id + 1 }}" w:name="_Ref{{ block.id }}"/>{{ text(block.text) }}<w:bookmarkEnd w:id="{{ 2 * block.id }}"/><w:bookmarkEnd w:id="{{ 2 * block.id + 1 }}"/></w:p>
  {% elif block.kind == "table" %}
    {% for grid in block.grids %}
      {% if loop.first %}
{{ caption("Table", block, "<w:keepNext/>") }}
      {% else %}
<w:p><w:pPr><w:pStyle w:val="Caption"/><w:keepNext/></w:pPr>{{ text("Further columns of the table above.") }}</w:p>
      {% endif %}
<w:tbl><w:tblPr><w:tblStyle w:val="Results"/><w:tblW w:w="{{ (20 * grid.widths | sum) | int }}" w:type="dxa"/><w:tblLayout w:type="fixed"/><w:tblLook w:val="0620" w:firstRow="1" w:lastRow="0" w:firstColumn="0" w:lastColumn="0" w:noHBand="1" w:noVBand="1"/></w:tblPr>
<w:tblGrid>{% for width in grid.widths %}<w:gridCol w:w="{{ (20 * width) | int }}"/>{% endfor %}</w:tblGrid>
{{ row(grid, grid.columns | map("first") | list, true, head=true) }}
      {% for cells in grid.rows %}
{{ row(grid, cells, keeps_next(loop.index0, loop.length), links="links" in block) }}
      {% endfor %}
</w:tbl>
    {% endfor %}
{{ paragraph("Gap", "") }}
  {% elif block.kind == "figure" %}
    {% set extent %}cx="{{ block.extent[0] }}" cy="{{ block.extent[1] }}"{% endset %}
<w:p><w:pPr><w:pStyle w:val="Picture"/></w:pPr><w:r><w:drawing><wp:inline><wp:extent {{ extent }}/>
<wp:docPr id="{{ block.number }}" name="Figure {{ block.number }}" descr="{{ block.caption }}"/><wp:cNvGraphicFramePr><a:graphicFrameLocks noChangeAspect="1"/></wp:cNvGraphicFramePr>
<a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/picture"><pic:pic>
<pic:nvPicPr><pic:cNvPr id="0" name="figure{{ block.number }}.png"/><pic:cNvPicPr/></pic:nvPicPr>
<pic:blipFill><a:blip r:embed="figure{{ block.number }}"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill>
<pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {{ extent }}/></a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom></pic:spPr>
</pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r></w:p>
{{ caption("Figure", block, '<w:spacing w:before="80" w:after="240"/>') }}
  {% else %}
{{ prose(block) }}
  {% endif %}
{% endfor %}
{{ page(blocks[-1].turned) }}
</w:body>
</w:document>
