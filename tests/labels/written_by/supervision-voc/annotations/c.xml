<?xml version="1.0" ?>
<annotation>
  <folder>VOC</folder>
  <filename>c.jpg</filename>
  <source>
    <database>roboflow.ai</database>
  </source>
  <size>
    <width>160</width>
    <height>120</height>
    <depth>3</depth>
  </size>
  <segmented>0</segmented>
</annotation>
