# Whether five Wikipedia sentences support, refute or dispute a claim, or say too little.
name: climate_fever
task: {type: evidence, class_weights: balanced}
data:
  train: ${WEFT_DATA}/climate_fever/climate-fever.jsonl.gz
  eval: 0.25
  validation: 0.15
  columns: {label: claim_label, id: claim_id}
train: {monitor: f1_macro}
