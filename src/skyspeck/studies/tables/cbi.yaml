title: Each family, plain and with CBi
source: >-
  CBi paper, Table 1: its Flying Object data, at 1920x1080 in batches of 16, one run each, on an
  A100.
rows:
  - label: YOLOv5s
    arch: yolov5s
    paper: {AP50: 99.3, AP: 68.7, P: 98.8, R: 98.6, ms: 3.9}
  - label: YOLOv5s-CBi
    arch: yolov5s-cbi
    paper: {AP50: 97.3, AP: 61.6, P: 94.3, R: 94.2, ms: 6.5}
  - label: YOLOv8s
    arch: yolov8s
    paper: {AP50: 94.4, AP: 71.4, P: 99.5, R: 89, ms: 6.2}
  - label: YOLOv8s-CBi
    arch: yolov8s-cbi
    paper: {AP50: 95.8, AP: 72.5, P: 99.6, R: 91.7, ms: 6.8}
  - label: YOLOv9s
    arch: yolov9s
    paper: {AP50: 89.9, AP: 68.7, P: 99.7, R: 79.9, ms: 8.3}
  - label: YOLOv9s-CBi
    arch: yolov9s-cbi
    paper: {AP50: 92.7, AP: 70.3, P: 99.6, R: 85.7, ms: 9.9}
  - label: YOLOv10s
    arch: yolov10s
    paper: {AP50: 96.5, AP: 72.1, P: 99.1, R: 93.3, ms: 8.9}
  - label: YOLOv10s-CBi
    arch: yolov10s-cbi
    paper: {AP50: 94.9, AP: 71.1, P: 99, R: 90.1, ms: 10.1}
  - label: YOLO11s
    arch: yolo11s
    paper: {AP50: 93.6, AP: 71.1, P: 99.7, R: 87.3, ms: 6.6}
  - label: YOLO11s-CBi
    arch: yolo11s-cbi
    paper: {AP50: 93.8, AP: 71.2, P: 99.6, R: 87.8, ms: 8.7}
  - label: YOLO12s
    arch: yolo12s
    paper: {AP50: 88.7, AP: 67.9, P: 99.8, R: 77.5, ms: 26.1}
  - label: YOLO12s-CBi
    arch: yolo12s-cbi
    paper: {AP50: 88.4, AP: 68, P: 99.7, R: 77, ms: 24.9}
