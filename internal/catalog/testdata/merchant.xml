<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title><link>https://shop.example.com</link>
<item><g:id>J-X</g:id><title>Prototype jacket</title><g:item_group_id>J</g:item_group_id><g:price>1.00 EUR</g:price><g:pause>all</g:pause></item>
<item>
  <g:id>J-R</g:id><title>Rain jacket - Red</title><description><![CDATA[<b>Dry</b> inside.]]></description>
  <link>https://shop.example.com/j?c=red&amp;s=1</link><g:image_link>https://shop.example.com/j.jpg</g:image_link>
  <g:item_group_id>J</g:item_group_id><g:color>Red</g:color><g:brand>Acme</g:brand><g:product_type>Clothes &gt; Jackets</g:product_type>
  <g:price>1,200.00 EUR</g:price><g:availability>out of stock</g:availability><g:cost_of_goods_sold>7.77 EUR</g:cost_of_goods_sold>
  <g:shipping><g:country>DE</g:country><g:price>4.95 EUR</g:price></g:shipping>
  <g:product_detail><g:section_name>Fabric</g:section_name><g:attribute_name>Layers</g:attribute_name><g:attribute_value>3, bonded</g:attribute_value></g:product_detail>
</item>
<item>
  <g:id>J-B</g:id><title>Rain jacket - Blue</title><g:item_group_id>J</g:item_group_id><g:color>Blue</g:color><g:brand>Acme</g:brand>
  <g:price>90.00 EUR</g:price><g:sale_price>70.00 EUR</g:sale_price><g:availability>in_stock</g:availability>
  <g:sale_price_effective_date>2020-01-01T00:00-0800/2999-01-01T00:00-0800</g:sale_price_effective_date>
</item>
<item><g:id>OLD</g:id><title>Old</title><g:price>1.00 EUR</g:price><g:expiration_date>2020-01-01</g:expiration_date></item>
</channel></rss>
