title: AKD from YOLOv5m-CBi into each of the five CBi variants
source: >-
  CBi paper, Table 6: DUT-AntiUAV, one run each.
rows:
  - label: Teacher
    arch: yolov5m-cbi
  - label: YOLOv5n-CBi
    arch: yolov5n-cbi
    teacher: yolov5m-cbi
    distill: akd
    paper: {AP50: 93.57, AP: 64.17, P: 96.3, R: 89.35}
  - label: YOLOv5n-CBi-v2
    arch: yolov5n-cbi-v2
    teacher: yolov5m-cbi
    distill: akd
    paper: {AP50: 93.23, AP: 63.56, P: 96.85, R: 87.98}
  - label: YOLOv5n-CBi-v3
    arch: yolov5n-cbi-v3
    teacher: yolov5m-cbi
    distill: akd
    paper: {AP50: 93.76, AP: 64.56, P: 97.31, R: 89.13}
  - label: YOLOv5n-CBi-v4
    arch: yolov5n-cbi-v4
    teacher: yolov5m-cbi
    distill: akd
    paper: {AP50: 93.91, AP: 65, P: 95.5, R: 90.77}
  - label: YOLOv5n-CBi-v5
    arch: yolov5n-cbi-v5
    teacher: yolov5m-cbi
    distill: akd
    paper: {AP50: 93.78, AP: 64.01, P: 95.93, R: 89.2}
