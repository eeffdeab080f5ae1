title: The five CBi variants of YOLOv5s, against other drone detectors
source: >-
  CBi paper, Tables 3 and 6: DUT-AntiUAV, one run each. Its parameter counts cannot be reproduced
  from its description.
rows:
  - label: YOLOv5s
    arch: yolov5s
    paper: {AP50: 92.31, AP: 62.74, P: 96.41, R: 85.04}
  - label: LA-YOLO
    paper: {AP50: 92.9, P: 94.4, R: 86.7}
  - label: SEB-YOLOv8s
    paper: {AP50: 90.5, AP: 61.5, P: 95.9, R: 83.1}
  - label: DRBD-YOLOv8s
    paper: {AP50: 95.1, AP: 55.4, P: 94.6, R: 92}
  - label: IASL-YOLO
    paper: {AP50: 92.4, AP: 61.9, P: 96, R: 88.2}
  - label: YOLOv5s-CBi
    arch: yolov5s-cbi
    paper: {AP50: 91.43, AP: 59.81, P: 94.91, R: 85.12, params: 17.69}
  - label: YOLOv5s-CBi-v2
    arch: yolov5s-cbi-v2
    paper: {AP50: 95.45, AP: 67.11, P: 97.16, R: 92.62, params: 17.76}
  - label: YOLOv5s-CBi-v3
    arch: yolov5s-cbi-v3
    paper: {AP50: 95.23, AP: 65.77, P: 95.8, R: 92.25, params: 17.73}
  - label: YOLOv5s-CBi-v4
    arch: yolov5s-cbi-v4
    paper: {AP50: 94.41, AP: 64.27, P: 96.04, R: 91.03, params: 18.04}
  - label: YOLOv5s-CBi-v5
    arch: yolov5s-cbi-v5
    paper: {AP50: 92.87, AP: 62.53, P: 95.88, R: 87.09, params: 16.41}
