<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% macro style(id, name, paragraph, run="", custom=false, base="Normal", next="") %}
<w:style w:type="paragraph"{% if custom %} w:customStyle="1"{% endif %} w:styleId="{{ id }}"><w:name w:val="{{ name }}"/><w:basedOn w:val="{{ base }}"/>{% if next %}<w:next w:val="{{ next }}"/>{% endif %}<w:qFormat/><w:pPr>{{ paragraph | safe }}</w:pPr><w:rPr>{{ run | safe }}</w:rPr></w:style>
{% endmacro %}
{% macro box(line, fill) -%}
<w:keepLines/><w:pBdr><w:left w:val="single" w:sz="24" w:space="6" w:color="{{ line }}"/></w:pBdr><w:shd w:val="clear" w:color="auto" w:fill="{{ fill }}"/><w:spacing w:before="120" w:after="180"/><w:ind w:left="170"/>
{%- endmacro %}
{% set blue = '<w:color w:val="1F3F66"/>' %}
{% set grey = '<w:color w:val="595959"/>' %}
{% set page = '<w:tab w:val="right" w:leader="dot" w:pos="9638"/>' %}
<w:styles xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:docDefaults>
<w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/><w:sz w:val="21"/><w:lang w:val="en-GB"/></w:rPr></w:rPrDefault>
<w:pPrDefault><w:pPr><w:widowControl/><w:spacing w:after="140" w:line="276" w:lineRule="auto"/></w:pPr></w:pPrDefault>
</w:docDefaults>
<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/><w:qFormat/></w:style>
<w:style w:type="table" w:default="1" w:styleId="TableNormal"><w:name w:val="Normal Table"/></w:style>
{{ style("Title", "Title", '<w:spacing w:before="2400" w:after="240" w:line="252" w:lineRule="auto"/>', '<w:b/>' ~ blue ~ '<w:sz w:val="48"/>') }}
{{ style("Subtitle", "Subtitle", '<w:spacing w:after="360"/>', grey ~ '<w:sz w:val="24"/>') }}
{{ style("Heading1", "heading 1", '<w:keepNext/><w:keepLines/><w:numPr><w:numId w:val="1"/></w:numPr><w:spacing w:before="480" w:after="160"/><w:outlineLvl w:val="0"/>', '<w:b/>' ~ blue ~ '<w:sz w:val="32"/>', next="Normal") }}
{{ style("Heading2", "heading 2", '<w:keepNext/><w:keepLines/><w:numPr><w:ilvl w:val="1"/><w:numId w:val="1"/></w:numPr><w:spacing w:before="320" w:after="120"/><w:outlineLvl w:val="1"/>', '<w:b/>' ~ blue ~ '<w:sz w:val="25"/>', next="Normal") }}
{{ style("Heading3", "heading 3", '<w:keepNext/><w:keepLines/><w:spacing w:before="260" w:after="100"/><w:outlineLvl w:val="2"/>', '<w:b/>' ~ blue, next="Normal") }}
{{ style("TOCHeading", "TOC Heading", '<w:keepNext/><w:pageBreakBefore/><w:spacing w:after="160"/>', '<w:b/>' ~ blue ~ '<w:sz w:val="32"/>') }}
{{ style("TOC1", "toc 1", '<w:tabs><w:tab w:val="left" w:pos="454"/>' ~ page ~ '</w:tabs><w:spacing w:before="90" w:after="0" w:line="252" w:lineRule="auto"/>', '<w:b/>') }}
{{ style("TOC2", "toc 2", '<w:tabs><w:tab w:val="left" w:pos="1077"/>' ~ page ~ '</w:tabs><w:spacing w:after="0" w:line="252" w:lineRule="auto"/><w:ind w:left="454"/>') }}
{{ style("Caption", "caption", '<w:keepLines/><w:spacing w:before="200" w:after="80" w:line="252" w:lineRule="auto"/>', blue ~ '<w:sz w:val="18"/>', next="Normal") }}
{{ style("ListBullet", "List Bullet", '<w:numPr><w:numId w:val="2"/></w:numPr><w:spacing w:after="80"/>') }}
{{ style("Bibliography", "Bibliography", '<w:keepLines/><w:ind w:left="397" w:hanging="397"/>', '<w:sz w:val="19"/>') }}
{{ style("Header", "header", '<w:spacing w:after="0"/><w:jc w:val="right"/>', '<w:b/>' ~ grey ~ '<w:sz w:val="17"/>') }}
{{ style("Footer", "footer", '<w:spacing w:after="0"/><w:jc w:val="right"/>', grey ~ '<w:sz w:val="17"/>') }}
{{ style("Lead", "Key Finding", box("0072B2", "EEF6FB"), custom=true) }}
{{ style("Alert", "Alert", box("D55E00", "FFF3E8"), custom=true) }}
{{ style("Owed", "To Complete", '', '<w:i/><w:color w:val="8A4B00"/>', true, next="Normal") }}
{{ style("Picture", "Figure", '<w:keepNext/><w:spacing w:before="200" w:after="0" w:line="240" w:lineRule="auto"/><w:jc w:val="center"/>', custom=true) }}
{{ style("Cell", "Table Text", '<w:spacing w:before="30" w:after="30" w:line="240" w:lineRule="auto"/>', '<w:sz w:val="18"/>', true) }}
{{ style("SmallCell", "Table Text Small", '', '<w:sz w:val="16"/>', true, "Cell") }}
{{ style("Gap", "After Table", '<w:spacing w:after="0" w:line="160" w:lineRule="exact"/>', custom=true) }}
<w:style w:type="character" w:customStyle="1" w:styleId="Redacted"><w:name w:val="Redacted"/><w:rPr><w:color w:val="FFFFFF"/><w:shd w:val="clear" w:color="auto" w:fill="000000"/></w:rPr></w:style>
<w:style w:type="table" w:customStyle="1" w:styleId="Results"><w:name w:val="Results Table"/><w:basedOn w:val="TableNormal"/>
<w:tblPr>
<w:tblBorders><w:top w:val="single" w:sz="8" w:space="0" w:color="1F3F66"/><w:bottom w:val="single" w:sz="8" w:space="0" w:color="1F3F66"/><w:insideH w:val="single" w:sz="2" w:space="0" w:color="C8C8C8"/></w:tblBorders>
<w:tblCellMar><w:left w:w="85" w:type="dxa"/><w:right w:w="85" w:type="dxa"/></w:tblCellMar>
</w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr><w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="E6EDF5"/></w:tcPr></w:tblStylePr>
</w:style>
</w:styles>
