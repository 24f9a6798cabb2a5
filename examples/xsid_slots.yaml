# The slots of requests to a voice assistant, learned from 300 English ones and judged in German too.
name: xsid_slots
task: tag
data:
  train: ${WEFT_DATA}/xsid/en.valid.conll
  validation: 0
  eval: ["${WEFT_DATA}/xsid/en.test.conll", "${WEFT_DATA}/xsid/de.test.conll"]
model: {encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
evaluate: {slices: [intent]}
gate:
  - {metric: f1, at_least: 0.5}
  - examples:
      - {text: "Will it rain tomorrow?", entities: {rain: weather/attribute, tomorrow: datetime}}
