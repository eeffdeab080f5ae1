title: FKD, RKD and AKD students, on other data than they were trained on
source: >-
  CBi paper, Table 5: trained on its Flying Object data, at 1920x1080 in batches of 16, one run
  each, on an A100. It states no threshold for recall.
needs_tests: true
rows:
  - label: YOLOv5n-CBi alone
    arch: yolov5n-cbi
  - label: FKD from YOLOv5m
    arch: yolov5n-cbi
    teacher: yolov5m
    distill: fkd
    paper: {R on AntiUAV: 96.2, ms on AntiUAV: 10.3, R on UAV-CDT: 84, ms on UAV-CDT: 10.7,
            R on DUT-AntiUAV: 55.4, ms on DUT-AntiUAV: 10.3, R on Local: 9, ms on Local: 10.2,
            R on LRDD: 56, ms on LRDD: 10.2}
  - label: FKD from YOLOv5m-CBi
    arch: yolov5n-cbi
    teacher: yolov5m-cbi
    distill: fkd
    paper: {R on AntiUAV: 87.8, ms on AntiUAV: 9.9, R on UAV-CDT: 87.6, ms on UAV-CDT: 10.2,
            R on DUT-AntiUAV: 57.2, ms on DUT-AntiUAV: 9.9, R on Local: 26.4, ms on Local: 9.9,
            R on LRDD: 60.5, ms on LRDD: 10}
  - label: RKD from YOLOv5m
    arch: yolov5n-cbi
    teacher: yolov5m
    distill: rkd
    paper: {R on AntiUAV: 95, ms on AntiUAV: 10.3, R on UAV-CDT: 90.4, ms on UAV-CDT: 10.7,
            R on DUT-AntiUAV: 57.8, ms on DUT-AntiUAV: 10.3, R on Local: 74.1, ms on Local: 10.2,
            R on LRDD: 61.2, ms on LRDD: 10.2}
  - label: RKD from YOLOv5m-CBi
    arch: yolov5n-cbi
    teacher: yolov5m-cbi
    distill: rkd
    paper: {R on AntiUAV: 89.8, ms on AntiUAV: 9.4, R on UAV-CDT: 88.7, ms on UAV-CDT: 9.6,
            R on DUT-AntiUAV: 54.8, ms on DUT-AntiUAV: 9.6, R on Local: 30.7, ms on Local: 9.4,
            R on LRDD: 55.8, ms on LRDD: 9.4}
  - label: AKD from YOLOv5m
    arch: yolov5n-cbi
    teacher: yolov5m
    distill: akd
    paper: {R on AntiUAV: 92, ms on AntiUAV: 10.2, R on UAV-CDT: 88, ms on UAV-CDT: 10.8,
            R on DUT-AntiUAV: 56.7, ms on DUT-AntiUAV: 10.4, R on Local: 79.8, ms on Local: 10.1,
            R on LRDD: 57.6, ms on LRDD: 10.3}
  - label: AKD from YOLOv5m-CBi
    arch: yolov5n-cbi
    teacher: yolov5m-cbi
    distill: akd
    paper: {R on AntiUAV: 95, ms on AntiUAV: 9.3, R on UAV-CDT: 86.3, ms on UAV-CDT: 9.6,
            R on DUT-AntiUAV: 56.5, ms on DUT-AntiUAV: 9.4, R on Local: 79.9, ms on Local: 9.4,
            R on LRDD: 55.6, ms on LRDD: 9.4}
