models:
  - name: products
    description: One row for each product.
    semantic_model: true
    columns:
      - name: product_id
        entity: { name: product, type: primary }
      - name: product_name
        dimension: categorical
      - name: category
        dimension: categorical
        config:
          meta:
            synonyms: [department]
            value_synonyms:
              Clothing: [apparel]
              Footwear: [shoes]
              Packs: [backpacks, rucksacks]
      - name: brand
        dimension: categorical
