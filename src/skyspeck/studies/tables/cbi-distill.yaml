title: FKD, RKD and AKD into YOLOv5n-CBi, from a plain and from a CBi teacher
source: >-
  CBi paper, Table 4: its Flying Object data, at 1920x1080 in batches of 16, one run each, on an
  A100. It gives no equations or weights for the methods.
rows:
  - label: YOLOv5n
    arch: yolov5n
    paper: {AP50: 98.1, AP: 63.7, P: 97.3, R: 97.6, ms: 2}
  - label: YOLOv5m
    arch: yolov5m
    paper: {AP50: 97.41, AP: 61.71, P: 94.47, R: 94.43, ms: 14}
  - label: YOLOv5m-CBi
    arch: yolov5m-cbi
  - label: YOLOv5n-CBi alone
    arch: yolov5n-cbi
  - label: FKD from YOLOv5m
    arch: yolov5n-cbi
    teacher: yolov5m
    distill: fkd
    paper: {AP50: 97.61, AP: 60.84, P: 96.03, R: 95.99, ms: 3.2}
  - label: FKD from YOLOv5m-CBi
    arch: yolov5n-cbi
    teacher: yolov5m-cbi
    distill: fkd
    paper: {AP50: 96.74, AP: 59.94, P: 95.14, R: 94.65, ms: 2.6}
  - label: RKD from YOLOv5m
    arch: yolov5n-cbi
    teacher: yolov5m
    distill: rkd
    paper: {AP50: 98.03, AP: 62.25, P: 97.23, R: 97.35, ms: 3}
  - label: RKD from YOLOv5m-CBi
    arch: yolov5n-cbi
    teacher: yolov5m-cbi
    distill: rkd
    paper: {AP50: 97.43, AP: 61.59, P: 94.75, R: 95.24, ms: 3.3}
  - label: AKD from YOLOv5m
    arch: yolov5n-cbi
    teacher: yolov5m
    distill: akd
    paper: {AP50: 96.78, AP: 60.28, P: 94.45, R: 94.24, ms: 3.2}
  - label: AKD from YOLOv5m-CBi
    arch: yolov5n-cbi
    teacher: yolov5m-cbi
    distill: akd
    paper: {AP50: 99.02, AP: 65.73, P: 98.35, R: 98.42, ms: 2.4}
