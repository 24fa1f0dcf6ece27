{# Word refuses a file whose properties are out of the schema's order, so keep each list as it is. #}
{% macro text(words) %}
  {%- for piece, kind in runs(words) -%}
    <w:r>
    {%- if kind in ("marked", "redacted") -%}
      <w:rPr>
      {%- if kind == "redacted" %}<w:rStyle w:val="Redacted"/>{% endif -%}
      {%- if kind == "marked" %}<w:highlight w:val="cyan"/><w:u w:val="single"/>{% endif -%}
      </w:rPr>
    {%- endif -%}
    {%- if kind == "break" %}<w:br/>{% else %}<w:t xml:space="preserve">{{ piece }}</w:t>{% endif -%}
    </w:r>
  {%- endfor -%}
{% endmacro %}

{% macro begin(code) -%}
<w:r><w:fldChar w:fldCharType="begin"/></w:r><w:r><w:instrText xml:space="preserve"> {{ code }} </w:instrText></w:r><w:r><w:fldChar w:fldCharType="separate"/></w:r>
{%- endmacro %}

{% macro end() %}<w:r><w:fldChar w:fldCharType="end"/></w:r>{% endmacro %}

{% macro field(code, shown) %}{{ begin(code) }}{{ text(shown | string) }}{{ end() }}{% endmacro %}

{% macro paragraph(style, words) -%}
<w:p><w:pPr><w:pStyle w:val="{{ style }}"/></w:pPr>{{ text(words) }}</w:p>
{%- endmacro %}
