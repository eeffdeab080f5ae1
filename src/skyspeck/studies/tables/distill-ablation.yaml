title: The parts of the WRS distillation, added one by one
source: >-
  WRS paper, Table 8: VisDrone2019, 200 epochs at 640 px, one run each. The rows that have its
  figures use its equations and its weight of 0.5.
rows:
  - label: Student alone
    arch: yolov10n-wrs
    paper: {AP50: 38.8}
  - label: Projected features
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: {features: 0.5}
    paper: {AP50: 40.1}
  - label: with the dynamic mask
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: {masked_features: 0.5}
    paper: {AP50: 40.5}
  - label: and the decoupled terms
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: wrs-literal
    paper: {AP50: 41.5}
  - label: Masked features at the default weight
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: masked_features
  - label: and the sound terms (WRS)
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: wrs
  - label: WRS without the one-to-one heads
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: wrs
    one_to_one: false
