title: YOLOv10s-WRS against YOLOv10s, with the paper's figures for UAVDT
source: >-
  WRS paper, Table 5: UAVDT, 200 epochs at 640 px, one run each.
rows:
  - label: YOLOv10s
    arch: yolov10s
    paper: {P: 49.4, R: 37.7, AP50: 38.6, AP: 23.2}
  - label: YOLOv10s-WRS
    arch: yolov10s-wrs
    paper: {P: 51.4, R: 41.3, AP50: 42.6, AP: 25.5}
